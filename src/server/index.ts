export { makeToken, type Tokens } from './access/tokens.ts';
export { type Server, type ServerOptions, startServer } from './server.ts';
