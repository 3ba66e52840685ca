// An MCP server on loopback that has one tool, and asks for an OAuth login. It logs in whoever comes.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const TOKEN = "token-of-the-tracker";

export async function startTracker() {
  const server = createServer(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, origin);
    const answer = (body: object) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (pathname === "/register") return answer({ client_id: "dsh" });
    if (pathname === "/token") return answer({ access_token: TOKEN, token_type: "Bearer" });
    if (pathname === "/authorize") {
      const location = `${query.get("redirect_uri")}?code=granted&state=${query.get("state")}`;
      return response.writeHead(302, { location }).end();
    }
    if (pathname !== "/mcp" || request.method !== "POST") return response.writeHead(404).end();
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(401).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} } },
      "tools/list": { tools: [{ name: "issues", inputSchema: { type: "object" } }] },
    }[method];
    answer({ jsonrpc: "2.0", id, result });
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { url: `${origin}/mcp`, stop: () => server.close().closeAllConnections() };
}
