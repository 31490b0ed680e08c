import { connect, createServer } from 'node:net';
import { HOST } from '../../scripts/lib/servers.mjs';

const [port, targetPort, delayMs] = process.argv.slice(2).map(Number);

createServer({ noDelay: true }, (client) => {
  const server = connect({ port: targetPort, host: HOST, noDelay: true });
  client.on('data', (chunk) => setTimeout(() => server.write(chunk), delayMs));
  server.pipe(client);
}).listen(port, HOST, () => console.log('listening'));
