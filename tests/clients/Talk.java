import java.io.PrintStream;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import needlegen.ModelSession;
import needlegen.ModelSession.Answer;
import needlegen.ModelSession.Options;

/** Uses the class of a model named "model", and prints a line for each outcome: its name, a tab and its value. */
public class Talk {
  static final String TEXT = "caf\u00e9 \ud83d\ude00";
  static final String ENDLESS = "{\"type\":\"array\",\"items\":{\"const\":1},\"minItems\":100000}";
  static PrintStream out;

  static void print(String name, Object value) {
    out.println(name + "\t" + value.toString().replace("\n", "\\n"));
  }

  static void fault(String name, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException error) {
      print(name, error.getClass().getSimpleName() + ": " + error.getMessage());
    }
  }

  static Options endless() {
    return new Options().schema(ENDLESS).maxTokens(Integer.MAX_VALUE);
  }

  static void lists(ModelSession session) {
    String user = "{\"role\":\"user\",\"content\":\"a\"}";
    Options one = new Options().maxTokens(1);
    print("before a list", session.chatMessages("[" + user + "]", one).promptTokens);
    print("before a refusal", session.chat("b", one).promptTokens);
    session.chatMessages("[{\"role\":\"system\",\"content\":\"A much longer secret.\"}," + user + "]", one);
    print("after a list", session.chatMessages("[" + user + "]", one).promptTokens);
    fault("role", () -> session.chatMessages("[{\"role\":\"robot\",\"content\":\"a\"}]", one));
    print("after a refusal", session.chat("b", one).promptTokens);
  }

  static void chat(ModelSession session) throws InterruptedException {
    StringBuilder pieces = new StringBuilder();
    session.setSystem("Be brief.");
    print("sampled", session.chat(TEXT, new Options().maxTokens(20).temperature(2).topK(9).seed(-1)).text);
    Options constant = new Options().schema("{\"const\":\"" + TEXT + "\"}").onText(pieces::append);
    print("constant", session.chat("Hi", constant).text);
    print("pieces", pieces);
    print("unsure", session.chat("Hi", new Options().schema("{\"type\":\"boolean\"}")).confidence);
    lists(session);
    fault("NUL", () -> session.chat("a\0b"));
    fault("surrogate", () -> session.chat("\ud83d"));
    fault("schema", () -> session.chat("Hi", new Options().schema("{")));
    fault("thrown", () -> session.chat("Hi", endless().onText(piece -> { throw new ArithmeticException("mine"); })));
    fault("nested", () -> session.chat("Hi", endless().onText(piece -> session.reset())));
    print("cancelled", session.chat("Hi", endless().onText(piece -> session.cancel())).tokens);
    print("interrupted", session.chat("Hi", endless().onText(piece -> Thread.currentThread().interrupt())).tokens);
    fault("interrupted many", () -> session.chatMany(Arrays.asList("a", "b", "c"), endless().parallel(2)));
    print("still interrupted", Thread.interrupted());

    ModelSession inner = new ModelSession(1);
    print("closed within", inner.chat("Hi", endless().onText(piece -> inner.close())).tokens);
    CountDownLatch started = new CountDownLatch(1);
    Options signalling = endless().onText(piece -> started.countDown());
    Thread other = new Thread(() -> print("closed across", session.chat("Hi", signalling).truncated));
    other.start();
    started.await();
    session.close();
    other.join();
  }

  static void call(ModelSession session, String request) {
    session.selfTest();
    Answer answer = session.chat(request);
    print("report", answer.report);
    print("call", answer.functionCalls.get(0).name + " " + answer.functionCalls.get(0).arguments);
    print("confidence", answer.confidence);
    fault("result", () -> session.reply(Arrays.asList("done"), new Options()));
    print("reply", session.reply(Arrays.asList("{\"ok\":true}"), new Options()).report);
    session.reset();
    Answer held = session.chat(request, new Options().minConfidence(1));
    ModelSession.Call call = held.suppressedCalls.get(0);
    print("suppressed", held.functionCalls.size() + " " + call.name + " " + call.arguments);
  }

  public static void main(String[] arguments) throws Exception {
    out = new PrintStream(System.out, true, "UTF-8");
    fault("threads", () -> new ModelSession(-1));
    ModelSession session = new ModelSession(1);
    if (arguments.length == 0) chat(session);
    else call(session, arguments[0]);
    session.close();
    fault("closed", () -> session.chat("Hi"));
  }
}
