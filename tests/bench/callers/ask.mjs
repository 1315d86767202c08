// The seconds until an answer's first and last piece, and its text. A turn under another system message comes
// first, in which the engine optimises the kernels.
export async function ask(model, prompt, maxTokens) {
  const options = { temperature: 0, speculate: 0 };
  await model.setSystem("Warm up. ".repeat(24));
  await model.chat("Count to ten.", { ...options, maxTokens: 16 });
  await model.setSystem(null);
  const arrivals = [];
  const start = performance.now();
  const onText = () => arrivals.push((performance.now() - start) / 1000);
  const text = await model.chat(prompt, { ...options, maxTokens, onText });
  return [arrivals[0], arrivals.at(-1), text];
}
