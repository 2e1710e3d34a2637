import { Code } from "@connectrpc/connect";
import { readFileSync } from "node:fs";
import type { SecureClientSessionOptions } from "node:http2";
import { connect, isIPv4 } from "node:net";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { GrokdError } from "./errors.js";

/** How to connect. A text left out is read from its variable: `token` from GROKD_TOKEN. */
export interface Settings {
  /** A socket's path, or [http:// or https://]HOST:PORT. Default: the user's own service. */
  address?: string;
  token?: string;
  /** Holds the token, if `token` is left out. */
  tokenFile?: string;
  /** The authorities to trust, as PEM. */
  caFile?: string;
  /** A PEM file with a certificate to get in by. It needs `clientKey`. */
  clientCert?: string;
  clientKey?: string;
  /** How long to wait for a service that has gone away. Default: 150 seconds. */
  retryMs?: number;
}

/** Settings in Node's terms. */
export interface Endpoint {
  url: string;
  session: SecureClientSessionOptions;
  token: string;
}

const VARIABLES = {
  address: "GROKD_ADDRESS",
  token: "GROKD_TOKEN",
  tokenFile: "GROKD_TOKEN_FILE",
  caFile: "GROKD_CA_FILE",
  clientCert: "GROKD_CLIENT_CERT",
  clientKey: "GROKD_CLIENT_KEY",
};
type Name = keyof typeof VARIABLES;

const SOCKET = /^(?:unix:(?:\/\/)?|(?=[/.]|~\/))(.+)$/i;
const HOST_PORT = /^(?:(https?):\/\/)?([a-z0-9._-]+|\[[0-9a-f:.]+\]):([0-9]{1,5})\/?$/;

export function resolveEndpoint(settings: Settings): Endpoint {
  const token = resolveToken(settings);
  const address = get(settings, "address") || defaultSocket();
  const socket = SOCKET.exec(address)?.[1];
  if (socket) {
    const path = resolve(expandHome(socket));
    return { url: "http://localhost", session: { createConnection: () => connect(path) }, token };
  }

  const [, scheme, host = "", port = ""] = HOST_PORT.exec(address.toLowerCase()) ?? [];
  if (!Number(port) || !URL.canParse(`http://${host}:${port}`)) {
    throw bad("address", `must be a socket's path or HOST:PORT, and is ${JSON.stringify(address)}`);
  }
  const ca = readPem(settings, "caFile");
  const cert = readPem(settings, "clientCert");
  const key = readPem(settings, "clientKey");
  if (!cert !== !key) throw bad("clientCert", `and ${VARIABLES.clientKey} must be set together`);
  const hasCertificate = Boolean(ca ?? cert);
  if (scheme === "http" && hasCertificate) {
    throw bad("address", "begins with http://, but a certificate is set; use https://");
  }
  const implied = isLoopback(host) && !hasCertificate ? "http" : "https";
  return { url: `${scheme ?? implied}://${host}:${port}`, session: { ca, cert, key }, token };
}

function resolveToken(settings: Settings): string {
  const given = settings.tokenFile && !settings.token ? "" : get(settings, "token");
  const token = given || (read(settings, "tokenFile") ?? "").trim();
  if (/[^ -~]/.test(token)) throw bad("token", "must be one line of printable ASCII");
  return token;
}

function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
}

function defaultSocket(): string {
  const state = process.env.XDG_STATE_HOME ?? "";
  return join(isAbsolute(state) ? state : join(homedir(), ".local/state"), "grokd/grokd.sock");
}

function expandHome(path: string): string {
  return path.startsWith("~/") ? homedir() + path.slice(1) : path;
}

function get(settings: Settings, name: Name): string {
  return settings[name]?.trim() || (process.env[VARIABLES[name]] ?? "").trim();
}

function read(settings: Settings, name: Name): string | undefined {
  const path = get(settings, name);
  try {
    return path ? readFileSync(expandHome(path), "utf8").replace(/^\uFEFF/, "") : undefined;
  } catch (error) {
    throw bad(name, `cannot be read: ${String(error)}`);
  }
}

function readPem(settings: Settings, name: Name): string | undefined {
  const pem = read(settings, name);
  if (pem?.includes("-----BEGIN ") === false) throw bad(name, "is not a PEM file");
  return pem;
}

function bad(name: Name, problem: string): GrokdError {
  return new GrokdError(Code.InvalidArgument, `${VARIABLES[name]} ${problem}`, "BAD_SETTING");
}
