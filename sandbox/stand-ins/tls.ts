import { once } from "node:events";
import { type AddressInfo, connect, type Socket } from "node:net";
import { createServer } from "node:tls";
import { generate } from "selfsigned";

export interface TlsFront {
  port: number;
  url: string;
  pem: string;
  /** The TLS proxy's self-signed certificate, as base64-encoded PEM. */
  ca: string;
  stop(): void;
}

/**
 * Starts a TLS proxy in front of a fake server. The proxy has a new self-signed certificate for the host `name`, or for
 * 127.0.0.1 if no name is given.
 */
export async function startTls({ url }: { url: string }, name?: string): Promise<TlsFront> {
  const { cert, private: key } = await generate([{ name: "commonName", value: "stand-in" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [
      { name: "subjectAltName", altNames: [name ? { type: 2, value: name } : { type: 7, ip: "127.0.0.1" }] },
    ],
  });
  const sockets = new Set<Socket>();
  const server = createServer({ cert, key }, (socket) => {
    const upstream = connect(Number(new URL(url).port), "127.0.0.1");
    for (const end of [socket, upstream]) sockets.add(end.on("error", () => {}).on("close", () => sockets.delete(end)));
    socket.pipe(upstream).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    port,
    url: `https://127.0.0.1:${port}`,
    pem: cert,
    ca: Buffer.from(cert).toString("base64"),
    stop() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
