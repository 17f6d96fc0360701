import { Client, fetchExchange, subscriptionExchange } from "@urql/core";
import { createClient } from "graphql-ws";

const url = `${import.meta.env.VITE_ALLOT_URL}/graphql`;
const authorization = `Bearer ${import.meta.env.VITE_ALLOT_TOKEN}`;

export const socket = createClient({
  url: url.replace(/^http/, "ws"),
  connectionParams: { authorization },
  retryAttempts: Infinity,
  shouldRetry: () => true,
});

export const client = new Client({
  url,
  fetchOptions: { headers: { authorization } },
  exchanges: [
    fetchExchange,
    subscriptionExchange({
      forwardSubscription: ({ query = "", ...request }) => ({
        subscribe: (sink) => ({ unsubscribe: socket.subscribe({ query, ...request }, sink) }),
      }),
    }),
  ],
});
