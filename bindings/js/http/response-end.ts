import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { bun } from '../runtime/platform.js';

/** One listener for each socket, however many requests are pipelined on it. */
const pendingBySocket = /* @__PURE__ */ new WeakMap<Socket, Set<() => void>>();

function pendingOn(socket: Socket): Set<() => void> {
  const known = pendingBySocket.get(socket);
  if (known) return known;
  const pending = new Set<() => void>();
  pendingBySocket.set(socket, pending);
  socket.once('close', () => {
    for (const close of pending) close();
  });
  return pending;
}

/** Calls `end` once, when a Node response has been sent or its client has left. */
export function whenClosed(response: ServerResponse, end: () => unknown): void {
  // Over HTTP/2 this stands for the stream, and only it knows of a cancellation.
  const socket = response.req?.socket;
  if (response.destroyed || socket?.destroyed) {
    end();
  } else if (response.socket === null && socket) {
    // It is waiting for its turn on the socket. Node 20 does not close it if that never comes.
    const pending = pendingOn(socket);
    const close = () => pending.delete(close) && end();
    pending.add(close);
    response.once('close', close);
  } else {
    response.once('close', end);
  }
}

/** The body, unless it is known to be complete already. Bun tells that only in its description. */
export function unfinishedBody(response: Response): ReadableStream | null {
  return bun && /^ {2}(Blob|File|FileRef|S3Ref) \(/m.test(bun.inspect(response))
    ? null
    : response.body;
}

/** The same response, which calls `end` when its body is complete, has failed or is cancelled. */
export function whenSent(response: Response, source: ReadableStream, end: () => unknown): Response {
  const reader = source.getReader();
  const body = new ReadableStream(
    {
      async pull(controller) {
        try {
          const { done, value } = await reader.read();
          if (!done) return controller.enqueue(value);
          await end();
          controller.close();
        } catch (error) {
          await end();
          throw error;
        }
      },
      async cancel(reason) {
        await end();
        await reader.cancel(reason);
      },
    },
    // Reading ahead finds the end of a ready-made body, even if outer code drops it unread.
    { highWaterMark: 2 },
  );
  return new Response(body, response);
}
