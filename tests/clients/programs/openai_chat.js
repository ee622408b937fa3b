// The openai package on chat completions.
import OpenAI from "openai";
import { converse, weather } from "./conversation.js";

const { completions } = new OpenAI().chat;
const tools = [{ type: "function", function: weather.definition }];
const messages = [{ role: "system", content: "You are a helpful assistant." }];

await converse(async (text, streamed) => {
  messages.push({ role: "user", content: text });
  for (;;) {
    const request = { model: "gpt-5.5", messages, tools };
    const pending = streamed ? completions.stream(request).finalChatCompletion() : completions.create(request);
    const { message } = (await pending).choices[0];
    messages.push(message);
    if (!message.tool_calls?.length) return message.content;
    for (const call of message.tool_calls) {
      messages.push({ role: "tool", tool_call_id: call.id, content: weather.run(JSON.parse(call.function.arguments)) });
    }
  }
});
