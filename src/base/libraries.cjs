// Libraries that are slow to load, each loaded by whoever first needs it. This file is CommonJS because `require` is
// synchronous and bundlers follow it, and because `import` parses a CommonJS library twice, which doubles BullMQ's cost.
exports.loadBullmq = once(() => require('bullmq'));
exports.loadIoredis = once(() => require('ioredis'));
exports.loadCronParser = once(() => require('cron-parser'));
exports.loadOpenTelemetry = once(() => require('@opentelemetry/api'));
exports.loadPino = once(() => require('pino'));
exports.loadPinoPretty = once(() => require('pino-pretty'));
exports.loadDotenv = once(() => require('dotenv'));
exports.loadStringWidth = once(() => require('string-width'));
exports.loadEncodings = once(() => require('@exodus/bytes/encoding-lite.js'));

/**
 * `require` looks for the file again at each call.
 * @template Library
 * @param {() => Library} load
 * @returns {() => Library}
 */
function once(load) {
  /** @type {Library | undefined} */
  let library;
  return () => (library ??= load());
}
