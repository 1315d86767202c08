import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.StringJoiner;
import needlegen.ModelSession;
import needlegen.ModelSession.Answer;
import needlegen.ModelSession.BatchException;
import needlegen.ModelSession.Logprob;
import needlegen.ModelSession.Options;

/**
 * Performs one request of test_interfaces.py through the Java class. The lines of standard input are names and values
 * in turn, and a line of JSON is printed for each message. With an argument, it prints what bad calls throw instead.
 */
public class Requests {
  static PrintStream out;

  static String quote(String text) {
    StringBuilder json = new StringBuilder("\"");
    for (char unit : text.toCharArray()) json.append(String.format("\\u%04x", (int) unit));
    return json + "\"";
  }

  static String describe(Logprob token) {
    StringBuilder json = new StringBuilder("\"");
    for (byte value : token.bytes) json.append(String.format("%02x", value));
    json.append("\",").append(token.logprob);
    for (Logprob alternative : token.alternatives) json.append(',').append(describe(alternative));
    return json.toString();
  }

  static void print(Answer answer) {
    StringJoiner calls = new StringJoiner(","), tokens = new StringJoiner(",");
    answer.functionCalls.forEach(call -> calls.add("[" + quote(call.name) + "," + call.arguments + "]"));
    answer.logprobs.forEach(token -> tokens.add("[" + describe(token) + "]"));
    out.printf("{\"text\":%s,\"truncated\":%b,\"dropped\":%d,\"calls\":[%s],\"logprobs\":[%s]}%n",
        quote(answer.text), answer.truncated, answer.droppedMessages, calls, tokens);
  }

  static void perform(ModelSession session, BufferedReader input) throws Exception {
    List<String> texts = new ArrayList<>(), stops = new ArrayList<>(), choices = new ArrayList<>();
    Options options = new Options();
    StringBuilder pieces = new StringBuilder();
    String savePath = null;
    boolean many = false, streams = false;
    for (String name; (name = input.readLine()) != null;) {
      String value = input.readLine();
      switch (name) {
        case "text": texts.add(value); break;
        case "choices": choices.add(value); break;
        case "stop": stops.add(value); break;
        case "logit_bias":
          options.logitBias(Integer.parseInt(value.split("=")[0]), Double.parseDouble(value.split("=")[1]));
          break;
        case "logprobs": options.logprobs(Integer.parseInt(value)); break;
        case "max_tokens": options.maxTokens(Integer.parseInt(value)); break;
        case "temperature": options.temperature(Double.parseDouble(value)); break;
        case "seed": options.seed(Long.parseUnsignedLong(value)); break;
        case "schema": options.schema(value); break;
        case "tools": session.setTools(value); break;
        case "tool_choice": options.toolChoice(value); break;
        case "truncate": options.truncate(true); break;
        case "load": session.load(value); out.println("[" + session.messages() + "," + session.position() + "]"); break;
        case "save": savePath = value; break;
        case "many": many = true; break;
        case "stream": streams = true; options.onText(pieces::append); break;
        default: throw new IllegalArgumentException(name);
      }
    }
    options.stop(stops.toArray(new String[0]));
    if (many) session.chatMany(texts, options).forEach(Requests::print);
    for (String text : many ? Collections.<String>emptyList() : texts) {
      if (choices.isEmpty()) {
        pieces.setLength(0);
        Answer answer = session.chat(text, options);
        if (streams) answer.text = pieces.toString();
        print(answer);
      } else {
        StringJoiner shares = new StringJoiner(",", "{", "}");
        session.choose(text, choices).forEach((choice, share) -> shares.add(quote(choice) + ":" + share));
        out.println(shares);
      }
    }
    if (savePath != null) session.save(savePath);
  }

  interface Action {
    void run() throws Exception;
  }

  static void fault(String name, Action action) {
    String outcome = "no exception";
    try {
      action.run();
    } catch (BatchException error) {
      outcome = "BatchException: " + error.errors.keySet() + " " + error.answers.indexOf(null) + " " + error.getMessage();
    } catch (Exception error) {
      outcome = error.getClass().getSimpleName() + ": " + error.getMessage();
    }
    out.println("[" + quote(name) + "," + quote(outcome) + "]");
  }

  static void misuse(ModelSession session) {
    String tooLong = String.join("", Collections.nCopies(2000, "so on "));
    Options brief = new Options().maxTokens(2);
    fault("NUL in stop", () -> session.chat("Hi", new Options().stop("a\0")));
    fault("null stop", () -> session.chat("Hi", new Options().stop("a", null)));
    fault("logprobs", () -> session.chat("Hi", new Options().logprobs(21)));
    fault("bias id", () -> session.chat("Hi", new Options().logitBias(-1, 1)));
    fault("bias", () -> session.chat("Hi", new Options().logitBias(1, Double.NaN)));
    fault("no choices", () -> session.choose("Hi", Collections.emptyList()));
    fault("same choices", () -> session.choose("Hi", Arrays.asList("a", "a")));
    fault("NUL in many", () -> session.chatMany(Arrays.asList("a", "\0"), brief));
    fault("one of many", () -> session.chatMany(Arrays.asList("a", tooLong, "b"), brief));
    fault("streamed many", () -> session.chatMany(Arrays.asList("a"), new Options().onText(piece -> {})));
    fault("missing", () -> session.load("missing"));
    fault("damaged", () -> session.load("damaged"));
    fault("folder", () -> session.save("."));
    fault("no folder", () -> session.save("missing/state"));
    fault("NUL in path", () -> session.save("a\0b"));
  }

  public static void main(String[] arguments) throws Exception {
    out = new PrintStream(System.out, true, "UTF-8");
    try (ModelSession session = new ModelSession(1)) {
      if (arguments.length > 0) misuse(session);
      else perform(session, new BufferedReader(new InputStreamReader(System.in, "UTF-8")));
    }
  }
}
