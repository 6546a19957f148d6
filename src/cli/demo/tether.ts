// Preloaded into the demo's workers, so that none outlives the demo, however that ends.
process.on('disconnect', () => process.exit());
if (!process.connected) process.exit();
