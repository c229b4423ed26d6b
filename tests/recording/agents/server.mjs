import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const MODEL = "gpt-4o-mini";
const RULES = "Look the order up. Never refund.";
const inputSchema = z.object({ order: z.string() });
const tools = {
  look_up: tool({ inputSchema, execute: ({ order }) => `order ${order} has shipped` }),
  refund: tool({ inputSchema, execute: () => "refunded" }),
};

createServer(async (request, response) => {
  if (request.url === "/health") return response.end("ok");
  const { messages } = await json(request);
  const given = { model: openai(MODEL), system: RULES, messages, tools, stopWhen: stepCountIs(4) };
  streamText(given).pipeUIMessageStreamToResponse(response);
}).listen(process.env.PORT, "127.0.0.1");
