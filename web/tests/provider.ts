// A real OpenID Connect provider on loopback. Whatever login is typed signs in, in the group that it names.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

import OidcProvider from "oidc-provider";

export class Provider {
  issuer = "";
  /** Those who have left the company. */
  readonly departed = new Set<string>();
  readonly events: string[] = [];
  private readonly server = createServer();

  async listen(): Promise<this> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.issuer = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  /** With `renewsEvery`, it gives refresh tokens, and access tokens that last so many seconds. */
  admit(servers: string[], { secret, renewsEvery }: { secret?: string; renewsEvery?: number } = {}): void {
    const provider = new OidcProvider(this.issuer, {
      clients: [
        {
          client_id: "lineage",
          ...(secret ? { client_secret: secret } : { token_endpoint_auth_method: "none" }),
          redirect_uris: servers.map((url) => `${url}/auth/callback`),
          grant_types: ["authorization_code", "refresh_token"],
        },
      ],
      claims: { openid: ["sub"], email: ["email"], groups: ["groups"] },
      features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
      pkce: { required: () => true },
      issueRefreshToken: () => renewsEvery !== undefined,
      rotateRefreshToken: true,
      ttl: { AccessToken: renewsEvery ?? 3600 },
      findAccount: (_, id) => {
        const login = id.replace("id-of-", "");
        const claims = () => ({ sub: id, email: `${login}@example.com`, groups: [login] });
        return this.departed.has(login) ? undefined : { accountId: id, claims };
      },
    });
    provider.on("grant.success", ({ oidc }) => this.events.push(String(oidc.params?.grant_type)));
    provider.on("refresh_token.destroyed", () => this.events.push("revoked"));
    const handle = provider.callback();
    this.server.on("request", (request: IncomingMessage, response: ServerResponse) => {
      const isOurs = request.url?.startsWith("/interaction/");
      void (isOurs ? interact(provider, request, response) : handle(request, response));
    });
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }
}

/** The provider's own pages for this load a font from the web. */
async function interact(provider: OidcProvider, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params } = await provider.interactionDetails(request, response);
  const login = new URL(request.url ?? "", provider.issuer).searchParams.get("login");
  if (login === null) {
    response.setHeader("content-type", "text/html").end('<form><input name="login" aria-label="Login"></form>');
    return;
  }
  if (login === "nobody") return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = `id-of-${login}`;
  const grant = new provider.Grant({ accountId, clientId: "lineage" });
  grant.addOIDCScope(String(params.scope));
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}
