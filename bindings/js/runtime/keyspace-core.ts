import * as loader from '#wasm/keyspace';
import { processWide } from './shared.js';
import { Wasm } from './wasm.js';

/** See bindings/wasm/keyspace.cpp. */
interface KeyspaceExports {
  createKeyspace(): number;
  destroyKeyspace(keyspace: number): void;
  configure(keyspace: number, maxBytes: number, eviction: number): void;
  describeCommands(): number;
  executeFunction(): number;
  measure(keyspace: number): void;
  snapshot(keyspace: number): number;
  restore(keyspace: number, snapshotBytes: number, maxBytes: number): number;
}

/** What `executeFunction` points to. */
export type ExecuteFunction = (
  keyspace: number,
  command: number,
  address: number,
  count: number,
  nowMs: number,
) => number;

export type KeyspaceWasm = Wasm<KeyspaceExports>;

export const keyspaceWasm = (): KeyspaceWasm =>
  processWide('keyspace', () => new Wasm<KeyspaceExports>(loader));
