// The openai package on responses, with the history left at the provider.
import OpenAI from "openai";
import { converse, weather } from "./conversation.js";

const { responses } = new OpenAI();
const tools = [{ type: "function", ...weather.definition }];
let previous;

await converse(async (text, streamed) => {
  for (let input = text; ; ) {
    const request = { model: "gpt-5.5", input, tools, previous_response_id: previous };
    const response = await (streamed ? responses.stream(request).finalResponse() : responses.create(request));
    previous = response.id;
    input = response.output
      .filter((item) => item.type === "function_call")
      .map((call) => ({
        type: "function_call_output",
        call_id: call.call_id,
        output: weather.run(JSON.parse(call.arguments)),
      }));
    if (input.length === 0) return response.output_text;
  }
});
