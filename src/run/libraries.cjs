// Libraries that are slow to load, each loaded by whoever first needs it. This file is CommonJS because `require` is
// synchronous and bundlers follow it, and because `import` parses a CommonJS library twice, which doubles BullMQ's cost.
exports.loadBullmq = () => require('bullmq');
exports.loadIoredis = () => require('ioredis');
exports.loadCronParser = () => require('cron-parser');
exports.loadOpenTelemetry = () => require('@opentelemetry/api');
exports.loadPinoPretty = () => require('pino-pretty');
