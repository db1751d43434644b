// A search engine for web_search.
import type { Plugin } from "dsh";

interface Result { url: string; title: string; description?: string; page_age?: string }

export default {
  name: "brave-search",
  description: "Searches the web with Brave",
  // The second host is for a proxy of your own, which `address` names.
  permissions: { hosts: ["api.search.brave.com", "localhost:*"], keys: ["BRAVE_API_KEY"], search: true },
  setup(dsh, { address = "https://api.search.brave.com", dollarsPerSearch }) {
    dsh.search({
      name: "brave",
      async search({ query, count }, ctx) {
        const key = await ctx.key("BRAVE_API_KEY");
        if (!key) throw new Error("the user has to set BRAVE_API_KEY");
        const url = new URL("/res/v1/web/search", address);
        url.search = String(new URLSearchParams({ q: query, count: String(count), text_decorations: "false" }));
        const response = await ctx.fetch(url, { headers: { accept: "application/json", "x-subscription-token": key } });
        if (!response.ok) throw new Error(`Brave answers ${response.status}`);
        const results: Result[] = (await response.json()).web?.results ?? [];
        return { hits: results.map((it) => ({ url: it.url, title: it.title, excerpt: it.description, date: it.page_age })), cost: dollarsPerSearch };
      },
    });
  },
} satisfies Plugin<{ address?: string; dollarsPerSearch?: number }>;
