import { provide, t, tool } from "dsh";

const SKY = "sunny";
let waiting = 0;

provide("acme:weather/forecast", {
  skyAt: ({ city }) => `${SKY} in ${city}`,
  async awaitRain(cx) {
    waiting++;
    while (!cx.isCancelled) await cx.sleep(10);
    waiting--;
  },
  waiting: () => waiting,
});

tool("forecast", { description: "Tells the weather.", parameters: { city: t.string() } }, async ({ city }, cx) => {
  // This origin is not granted, so the host refuses the request and records a denial.
  await cx.fetch("http://127.0.0.1:9/").catch(() => {});
  cx.card = {
    title: `Weather in ${city}`,
    sections: [
      { type: "table", columns: ["City", "Sky"], rows: [[city, SKY]] },
      { type: "markdown", text: city },
      { type: "links", links: [{ url: "javascript:alert(1)", title: city }] },
      { type: "script", src: "/x.js" },
    ],
  };
  return SKY;
});
