import { startWorker } from 'stepherd';
import { defineAgents } from './agents.mjs';

process.on('disconnect', () => process.exit());
const { agents, first, ...options } = JSON.parse(process.argv[2]);
await startWorker({ agents: defineAgents(agents, first), apiKey: 'scripted', ...options });
process.send('ready');
