# Stepherd with the agents of jobs/. From the repository's root: docker build -f deploy/Dockerfile -t stepherd .
FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-slim
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json deploy/script.json ./
COPY jobs jobs
COPY tools tools
# The image's `node` user, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 3000
# With no npm or shell in between, SIGTERM reaches the worker.
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["worker"]
