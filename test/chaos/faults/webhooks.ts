const refusing = (refuse) => ({
  share: 4,
  async inject({ receiver }, { below }) {
    await Promise.all(Array.from({ length: 1 + below(10) }, () => receiver.refuseOne(refuse)));
  },
});

export const WEBHOOK_FAULTS = {
  'receiver-answers-500': refusing((response) => response.writeHead(500).end()),
  'receiver-hangs-up': refusing((response) => response.destroy()),
};
