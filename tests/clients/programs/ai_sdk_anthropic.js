// The AI SDK with @ai-sdk/anthropic.
import { anthropic } from "@ai-sdk/anthropic";
import { converseWith } from "./ai_sdk.js";

await converseWith(anthropic("claude-opus-5"));
