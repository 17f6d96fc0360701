import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { gzip } from "pako";
import { defineConfig, type Plugin } from "vite";

const built = join(import.meta.dirname, "dist");
const embedded = join(import.meta.dirname, "../server/assets/playground");
const server = { target: process.env.ALLOT_URL ?? "http://127.0.0.1:4000", ws: true };

/** Node's zlib gives different bytes on different processors, and CI compares bytes: hence pako. */
const embed: Plugin = {
  name: "embed",
  async writeBundle() {
    await rm(embedded, { recursive: true, force: true });
    const entries = await readdir(built, { recursive: true, withFileTypes: true });
    for (const entry of entries.filter((entry) => entry.isFile())) {
      const source = join(entry.parentPath, entry.name);
      const target = join(embedded, `${relative(built, source)}.gz`);
      await mkdir(dirname(target), { recursive: true });
      await writeFile(target, gzip(await readFile(source), { level: 9 }));
    }
  },
};

// Names hold no hash and libraries have their own files, so a change here rewrites a few kilobytes.
const names = {
  entryFileNames: "assets/[name].js",
  chunkFileNames: "assets/[name].js",
  assetFileNames: "assets/[name][extname]",
};

export default defineConfig({
  base: "./",
  plugins: [embed],
  server: { proxy: { "/graphql": server, "/collections": server, "/dev": server } },
  css: {
    postcss: {
      plugins: [
        {
          // GraphiQL inlines 500 KB of typefaces. The system's do as well, and Monaco brings its icons.
          postcssPlugin: "system-fonts",
          AtRule: {
            "font-face": (rule) => {
              if (rule.toString().includes("url(data:")) rule.remove();
            },
          },
        },
      ],
    },
  },
  worker: { format: "es", rolldownOptions: { output: { ...names, codeSplitting: false } } },
  build: {
    license: { fileName: "licenses.txt" },
    chunkSizeWarningLimit: 5000,
    reportCompressedSize: false,
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      output: {
        ...names,
        codeSplitting: {
          groups: [
            { name: "graphiql", test: /node_modules/, tags: ["$initial"] },
            { name: "prettier", test: /node_modules\/prettier/ },
            { name: "monaco", test: /node_modules/ },
          ],
        },
      },
    },
  },
});
