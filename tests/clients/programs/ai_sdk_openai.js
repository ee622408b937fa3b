// The AI SDK with @ai-sdk/openai.
import { openai } from "@ai-sdk/openai";
import { converseWith } from "./ai_sdk.js";

await converseWith(openai("gpt-5.5"));
