import java.io.FileReader;
import weka.classifiers.meta.AdaBoostM1;
import weka.core.Instances;
import weka.core.Utils;

/** Boosted functional trees, leaving out rows two at a time. Arguments: an ARFF file and seeds.
 *  Prints seconds and accuracy for each seed, without the time to start or to read the file. */
public class WekaFolds {
    public static void main(String[] arguments) throws Exception {
        Instances data = new Instances(new FileReader(arguments[0]));
        data.setClassIndex(data.numAttributes() - 1);
        int folds = data.numInstances() / 2;
        for (int seed = 1; seed < arguments.length; seed++) {
            long started = System.nanoTime();
            double correct = 0;
            for (int fold = 0; fold < folds; fold++) {
                AdaBoostM1 model = new AdaBoostM1();
                model.setOptions(Utils.splitOptions("-P 100 -I 21 -S " + arguments[seed]
                    + " -W weka.classifiers.trees.FT -- -I 15 -F 0 -M 5 -W 0.0"));
                model.buildClassifier(data.trainCV(folds, fold));
                for (int row = 2 * fold; row < 2 * fold + 2; row++) {
                    if (model.classifyInstance(data.instance(row)) == data.instance(row).classValue()) {
                        correct++;
                    }
                }
            }
            System.out.println((System.nanoTime() - started) / 1e9 + " " + correct / data.numInstances());
        }
    }
}
