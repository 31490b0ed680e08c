export const CLIENTS = 1_000_000;
export const MIB = 2 ** 20;
export const CAP_BYTES = 8 * MIB;

export interface Progress {
  clients: number;
  memoryBytes: number;
  evictions: number;
  isOffenderRefused: boolean;
  decidingMs: number;
}
