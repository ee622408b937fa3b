// LangChain's ChatOpenAI.
import { HumanMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { ChatOpenAI } from "@langchain/openai";
import { converse, weather } from "./conversation.js";

const { name, description, parameters } = weather;
const forecast = tool(weather.run, { name, description, schema: parameters });
const model = new ChatOpenAI({ model: "gpt-5.5" }).bindTools([forecast]);
const messages = [];

async function gathered(chunks) {
  let whole;
  for await (const chunk of chunks) whole = whole ? whole.concat(chunk) : chunk;
  return whole;
}

await converse(async (text, streamed) => {
  messages.push(new HumanMessage(text));
  for (;;) {
    const message = streamed ? await gathered(await model.stream(messages)) : await model.invoke(messages);
    messages.push(message);
    if (!message.tool_calls?.length) return message.text;
    for (const call of message.tool_calls) messages.push(await forecast.invoke(call));
  }
});
