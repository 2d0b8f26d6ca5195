import { join } from "node:path";
import { promisify } from "node:util";

import * as grpc from "@grpc/grpc-js";
import { Client } from "admitd";

import { AdmissionServiceService as service } from "../../dist/src/generated/admitd/v1/admission.js";
import { temporaryFolder, WORKER } from "./fixtures.js";

/**
 * A client whose unary requests reach a real sidecar through `intercept(name, request, forward)`.
 * With `listening: false` the socket appears only once `listen` is called.
 */
export async function proxied(t, sidecar, { intercept, listening = true, ...options } = {}) {
  const socket = join(await temporaryFolder(t), "proxy.sock");
  const limits = { "grpc.max_receive_message_length": -1 };
  const Stub = grpc.makeGenericClientConstructor(service, "AdmissionService");
  const upstream = new Stub(`unix:${sidecar.socket}`, grpc.credentials.createInsecure(), limits);
  const server = new grpc.Server(limits);
  const seen = [];
  const relay = (name) => async (call, reply) => {
    seen.push({ name, request: call.request });
    const forward = () => promisify(upstream[name]).call(upstream, call.request);
    try {
      reply(null, await (intercept ? intercept(name, call.request, forward) : forward()));
    } catch (error) {
      reply(error);
    }
  };
  const unary = Object.keys(service).filter((name) => !service[name].responseStream);
  server.addService(service, Object.fromEntries(unary.map((name) => [name, relay(name)])));
  const listen = () =>
    promisify(server.bindAsync).call(
      server,
      `unix:${socket}`,
      grpc.ServerCredentials.createInsecure(),
    );
  if (listening) await listen();

  const client = new Client({ socket, caller: WORKER, timeoutMs: 60_000, ...options });
  t.after(() => {
    client.close();
    server.forceShutdown();
    upstream.close();
  });
  const sizes = () => seen.map(({ request }) => request.requests?.length ?? 1);
  return { client, seen, sizes, listen, socket };
}
