import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The content security policy lets no font or script come from a data: URL.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
