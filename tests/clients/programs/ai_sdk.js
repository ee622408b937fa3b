// A conversation in the AI SDK, for any of its providers.
import { generateText, stepCountIs, streamText, tool } from "ai";
import { converse, fail, weather } from "./conversation.js";

const tools = {
  [weather.name]: tool({ description: weather.description, inputSchema: weather.parameters, execute: weather.run }),
};

export function converseWith(model) {
  const messages = [];
  return converse(async (text, streamed) => {
    messages.push({ role: "user", content: text });
    const request = { model, messages, tools, stopWhen: stepCountIs(3) };
    // streamText never throws: it hands its errors to onError.
    const onError = ({ error }) => fail(error.error ?? error);
    const result = streamed ? streamText({ ...request, onError }) : await generateText(request);
    messages.push(...(await result.response).messages);
    return result.text;
  });
}
