// The official server names no host, and would listen on every interface. This keeps it to loopback, and prints its port.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), '127.0.0.1', () => process.send(this.address().port));
};
await import('@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js');
