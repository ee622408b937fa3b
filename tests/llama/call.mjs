// Usage: call.mjs API plain|streamed PROMPT...
// Makes one call for each prompt with the official packages, and prints how it ended as a line of JSON.
import { createRequire } from "node:module";

const require = createRequire(new URL("../clients/", import.meta.url));
const { OpenAI } = require("openai");
const { Anthropic } = require("@anthropic-ai/sdk");

const [api, manner, ...prompts] = process.argv.slice(2);
const stream = manner === "streamed";
const [model, limit] = ["tiny", 12];
const openai = new OpenAI();
const anthropic = new Anthropic();
const turn = (content) => [{ role: "user", content }];

// The text of an answer, from its events or from the whole.
async function textOf(pending, ofEvent, ofWhole) {
  const answer = await pending;
  if (!stream) return ofWhole(answer);
  let text = "";
  for await (const event of answer) text += ofEvent(event) ?? "";
  return text;
}

const apis = {
  chat: (prompt) =>
    textOf(
      openai.chat.completions.create({ model, stream, messages: turn(prompt), max_completion_tokens: limit }),
      (chunk) => chunk.choices[0].delta.content,
      (whole) => whole.choices[0].message.content,
    ),
  completions: (prompt) =>
    textOf(
      openai.completions.create({ model, stream, prompt, max_tokens: limit }),
      (chunk) => chunk.choices[0].text,
      (whole) => whole.choices[0].text,
    ),
  responses: (input) =>
    textOf(
      openai.responses.create({ model, stream, input, max_output_tokens: limit }),
      (event) => (event.type === "response.output_text.delta" ? event.delta : ""),
      (whole) => whole.output_text,
    ),
  messages: (prompt) =>
    textOf(
      anthropic.messages.create({ model, stream, messages: turn(prompt), max_tokens: limit }),
      (event) => event.delta?.text,
      (whole) => whole.content[0].text,
    ),
  count_tokens: async (text) => (await anthropic.messages.countTokens({ model, messages: turn(text) })).input_tokens,
  embeddings: async (input) => (await openai.embeddings.create({ model: "tiny-embeddings", input })).data[0].embedding,
};

for (const prompt of prompts) {
  try {
    console.log(JSON.stringify({ verdict: "ok", answer: await apis[api](prompt) }));
  } catch (error) {
    console.log(JSON.stringify({ verdict: error.status ? `${error.status} ${error.code}` : String(error) }));
  }
}
