// A server made of the official SDK's parts. With the argument "http" it wants an OAuth token from
// the SDK's authorisation server, on loopback. Otherwise it speaks on stdio.
const sdk = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);

function server(token) {
  const it = new (sdk("server/mcp").McpServer)({ name: "official", version: "1" });
  const tool = (name, run) =>
    it.registerTool(name, { annotations: { readOnlyHint: true } }, async () => ({
      content: [{ type: "text", text: JSON.stringify(await run()) }],
    }));
  tool("whoami", () => `the bearer of ${token}`);
  tool("roots", () => it.server.listRoots());
  const properties = {
    size: { type: "string", oneOf: [{ const: "s", title: "Small" }, { const: "l", title: "Large" }] },
    count: { type: "integer", description: "How many" },
    gift: { type: "boolean" },
  };
  const requestedSchema = { type: "object", properties, required: ["size", "count"] };
  tool("order", () => it.server.elicitInput({ message: "Your order?", requestedSchema }));
  return it;
}

function serveHttp() {
  const provider = new (sdk("examples/server/demoInMemoryOAuthProvider").DemoInMemoryAuthProvider)();
  // The SDK's example issues no refresh tokens. Each of these works once.
  const [exchange, refreshes] = [provider.exchangeAuthorizationCode.bind(provider), new Map()];
  const refreshable = (tokens) => {
    const refresh_token = require("node:crypto").randomUUID();
    refreshes.set(refresh_token, provider.tokens.get(tokens.access_token));
    return { ...tokens, refresh_token };
  };
  provider.exchangeAuthorizationCode = async (...all) => refreshable(await exchange(...all));
  provider.exchangeRefreshToken = async (_, used) => {
    const grant = refreshes.get(used);
    if (!refreshes.delete(used)) throw new (sdk("server/auth/errors").InvalidGrantError)("used up");
    const access_token = require("node:crypto").randomUUID();
    provider.tokens.set(access_token, grant);
    return refreshable({ access_token, token_type: "bearer", expires_in: 3600 });
  };
  const verifyAccessToken = (token) =>
    provider.verifyAccessToken(token).catch(() => {
      throw new (sdk("server/auth/errors").InvalidTokenError)("unknown token");
    });
  process.on("SIGUSR2", () => {
    provider.tokens.clear();
    console.log("revoked");
  });

  const express = require("express");
  const app = express();
  const listener = app.listen(0, "127.0.0.1", () => {
    const issuerUrl = new URL(`http://127.0.0.1:${listener.address().port}`);
    const resourceServerUrl = new URL("/mcp", issuerUrl);
    const router = sdk("server/auth/router");
    app.use(router.mcpAuthRouter({ provider, issuerUrl, resourceServerUrl }));
    const guard = sdk("server/auth/middleware/bearerAuth").requireBearerAuth({
      verifier: { verifyAccessToken },
      resourceMetadataUrl: router.getOAuthProtectedResourceMetadataUrl(resourceServerUrl),
    });
    app.all("/mcp", guard, express.json(), async (request, response) => {
      if (request.method !== "POST") return response.sendStatus(405);
      const transport = new (sdk("server/streamableHttp").StreamableHTTPServerTransport)({});
      await server(request.auth.token).connect(transport);
      await transport.handleRequest(request, response, request.body);
    });
    console.log(resourceServerUrl.href);
  });
}

if (process.argv[2] === "http") serveHttp();
else server().connect(new (sdk("server/stdio").StdioServerTransport)());
