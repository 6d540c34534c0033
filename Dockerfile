FROM node:24-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --no-audit --no-fund && npm run build

FROM node:24-slim
ENV NODE_ENV=production
# A new named volume takes this directory's owner.
RUN install -d -o 65532 -g 65532 /var/lib/toolplane && ln -s /app/dist/toolplane.js /usr/local/bin/toolplane
# The bundle needs no node_modules, except for `toolplane dev`, which the image does not run.
COPY --from=build /source/package.json /app/package.json
COPY --from=build /source/LICENSE /app/LICENSE
COPY --from=build /source/migrations /app/migrations
COPY --from=build /source/dist /app/dist
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/toolplane.js"]
CMD ["--help"]
