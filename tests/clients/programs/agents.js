// The OpenAI Agents SDK, on the model that it chooses itself.
import { Agent, run, tool, user } from "@openai/agents";
import { converse, weather } from "./conversation.js";

const { name, description, parameters } = weather;
const tools = [tool({ name, description, parameters, execute: weather.run })];
const agent = new Agent({ name: "Assistant", instructions: "You are a helpful assistant.", tools });
let history = [];

await converse(async (text, stream) => {
  const result = await run(agent, [...history, user(text)], { stream });
  if (stream) {
    for await (const _ of result);
    await result.completed;
  }
  history = result.history;
  return result.finalOutput;
});
