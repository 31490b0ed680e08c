/** Which loader each running Wasm module came through. */
export function loaders() {
  const symbols = Object.getOwnPropertySymbols(globalThis).filter((symbol) =>
    /^tidegate@/.test(symbol.description),
  );
  return symbols.flatMap((symbol) => globalThis[symbol].loader ?? []);
}
