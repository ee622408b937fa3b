// The @anthropic-ai/sdk package, which counts each request's tokens first.
import Anthropic from "@anthropic-ai/sdk";
import { converse, weather } from "./conversation.js";

const client = new Anthropic();
const tools = [{ name: weather.name, description: weather.description, input_schema: weather.definition.parameters }];
const messages = [];

await converse(async (text, streamed) => {
  messages.push({ role: "user", content: text });
  for (;;) {
    const prompt = { model: "claude-opus-5", messages, tools };
    const request = { ...prompt, max_tokens: 4096 };
    await client.messages.countTokens(prompt);
    const pending = streamed ? client.messages.stream(request).finalMessage() : client.messages.create(request);
    const { content } = await pending;
    messages.push({ role: "assistant", content });
    const results = content
      .filter((block) => block.type === "tool_use")
      .map(({ id, input }) => ({ type: "tool_result", tool_use_id: id, content: weather.run(input) }));
    if (results.length === 0) return content.at(-1).text;
    messages.push({ role: "user", content: results });
  }
});
