// Uses a chat model's module in each way, under Node or in a page, and returns the outcomes.
export async function exercise({ load, loadInWorker }, schema) {
  const model = await loadInWorker();
  const endless = { schema, maxTokens: 1e9 };
  const sampled = { maxTokens: 20, temperature: 2, seed: 9n };
  const fault = (promise) => promise.then(() => "no error", (error) => error.name);
  // The worker answers this only once it has really stopped.
  const next = async () => (await model.reset(), model.chat("Hi", { schema: { const: 7 } }));
  const soon = () => {
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 150);
    return controller.signal;
  };
  const drain = async (pieces, list = []) => {
    for await (const piece of pieces) list.push(piece);
    return list;
  };

  const here = await load();
  const pieces = await drain(model.stream("Hi", sampled));
  await model.reset();
  const out = { pieces: pieces.length };
  out.texts = [pieces.join(""), await model.chat("Hi", sampled), here.chat("Hi", sampled)];

  // The worker saves bytes, and both it and the direct module go on from them.
  const state = await model.save();
  const answer = await model.chat("So?", sampled);
  await model.load(state.buffer);
  here.reset();
  here.load(state);
  out.restored = [await model.chat("So?", sampled), here.chat("So?", sampled)].map((text) => text === answer);

  out.answer = [await fault(drain(model.stream("Hi", { ...endless, signal: soon() }))), await next()];
  out.prompt = [await fault(model.chat("so on ".repeat(70000), { signal: soon() })), await next()];
  out.many = [await fault(model.chatMany(["a", "b"], { ...endless, signal: soon() })), await next()];
  out.choose = [await fault(model.choose("so on ".repeat(70000), ["a"], { signal: soon() })), await next()];
  out.answered = [];
  await model.chatMany(["a", "b"], { schema: { const: 7 }, onAnswer: ({ text }, i) => out.answered.push([text, i]) });
  const signal = soon();
  const both = [model.chat("Hi", { ...endless, signal }), model.chat("Hi", { ...endless, signal })].map(fault);
  out.queued = [(await Promise.all(both))[1], await next()];
  out.early = [await fault(model.chat("Hi", { ...endless, signal: AbortSignal.abort() })), await next()];
  for await (const piece of model.stream("Hi", endless)) if (piece) break;
  out.left = await next();
  out.thrown = [await fault(model.chat("Hi", { ...endless, onText: () => Array(-1) })), await next()];
  const own = new AbortController();
  const direct = async () => here.chat("Hi", { ...endless, signal: own.signal, onText: () => own.abort() });
  out.here = await fault(direct());

  out.option = await fault(model.chat("Hi", { max_tokens: 1 }));
  const running = model.chat("Hi", endless);
  model.close();
  out.closed = await Promise.all([running, model.reset()].map((call) => call.catch((error) => error.message)));
  const loading = new AbortController();
  out.loading = await fault(loadInWorker({ signal: loading.signal, onProgress: () => loading.abort() }));
  return out;
}
