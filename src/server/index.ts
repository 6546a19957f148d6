export { makeToken, ROLES, type Tokens, tokenVariable } from './access/tokens.ts';
export { type Server, type ServerOptions, startServer } from './server.ts';
