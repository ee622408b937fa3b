// What every client program shares: the turns, the tool, and how an answer or an error is shown.
import { z } from "zod";

const [name, description] = ["get_weather", "Tells the weather in a city."];
const parameters = z.object({ city: z.string() });

export const weather = {
  name,
  description,
  parameters,
  definition: { name, description, parameters: z.toJSONSchema(parameters) },
  run: ({ city }) => `sunny in ${city}`,
};

export function fail(error) {
  console.error(error.message ?? error);
  process.exit(1);
}

// Each argument is one turn, and every second one is streamed. `say` keeps the history and returns the answer's text.
export async function converse(say) {
  try {
    for (const [index, text] of process.argv.slice(2).entries()) {
      console.log(await say(text, index % 2 === 1));
    }
  } catch (error) {
    fail(error);
  }
}
