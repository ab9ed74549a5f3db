FROM node:24-slim AS build
WORKDIR /source
COPY . .
# This also builds dist/.
RUN npm ci

FROM node:24-slim
COPY --from=build /source/dist/cli /opt/pv-auditor/dist/cli
COPY --from=build /source/infra/kubernetes /opt/pv-auditor/infra/kubernetes
RUN echo '{ "type": "module" }' > /opt/pv-auditor/package.json \
  && chmod +x /opt/pv-auditor/dist/cli/pv-auditor.js \
  && ln -s /opt/pv-auditor/dist/cli/pv-auditor.js /usr/local/bin/pv-auditor \
  && install -d -o node -g node /data
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["pv-auditor"]
CMD ["--help"]
