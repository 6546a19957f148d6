# After `npm install`: docker build --build-context stepherd=node_modules/stepherd -t agents .
FROM node:24-slim AS build
WORKDIR /app
# Stepherd is the copy that you installed, as its tarball, clone or git remote may be out of a build's reach.
COPY --from=stepherd package.json .stepherd/package/
COPY --from=stepherd dist .stepherd/package/dist
COPY package*.json ./
RUN npm pkg delete scripts --prefix .stepherd/package \
  && npm pkg delete scripts.prepare \
  && npm install --omit=dev --save-prod --install-links --no-audit --no-fund ./.stepherd/package

FROM node:24-slim
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY . .
# The image's `node` user, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 3000
# With no npm or shell in between, SIGTERM reaches the worker.
ENTRYPOINT ["node", "node_modules/.bin/stepherd"]
CMD ["worker"]
