import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import needlegen.ModelSession;

/** Ask THREADS TOKENS: streams the answer to a line of standard input. */
public class Ask {
  public static void main(String[] arguments) throws Exception {
    PrintStream out = new PrintStream(System.out, true, "UTF-8");
    ModelSession.Options options = new ModelSession.Options().temperature(0).speculate(0);
    options.maxTokens(Integer.parseInt(arguments[1])).onText(out::print);
    try (ModelSession session = new ModelSession(Integer.parseInt(arguments[0]))) {
      session.chat(new BufferedReader(new InputStreamReader(System.in, "UTF-8")).readLine(), options);
    }
  }
}
