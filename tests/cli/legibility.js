// Lists what a reader of the page could not read: small text, faint text, text that is cut off or
// runs into other text in a chart, and boxes that scroll sideways.
(() => {
  const faults = [];
  const luminance = (colour) => {
    const channels = colour.match(/[\d.]+/g).map((value) => value / 255);
    const [red, green, blue] = channels.map((one) => (one <= 0.04045 ? one / 12.92 : ((one + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const background = (element) => {
    const colour = window.getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const shown = [...document.body.querySelectorAll("*")].filter(
    (element) => element.checkVisibility({ visibilityProperty: true }) && element.getClientRects().length > 0,
  );
  for (const element of shown.filter(hasText)) {
    const style = window.getComputedStyle(element);
    const chart = element.closest("svg");
    const matrix = chart ? element.getScreenCTM() : { a: 1, b: 0 };
    const size = parseFloat(style.fontSize) * Math.hypot(matrix.a, matrix.b);
    const [dark, light] = [chart ? style.fill : style.color, background(element)].map(luminance).sort((a, b) => a - b);
    const text = element.textContent.trim().slice(0, 40);
    if (size < 11) faults.push(`${size.toFixed(1)} px: ${text}`);
    if ((light + 0.05) / (dark + 0.05) < 4.5 && !element.matches(".mark")) faults.push(`faint: ${text}`);
    if (!chart) continue;
    const [box, frame] = [element, chart].map((one) => one.getBoundingClientRect());
    if (box.left < frame.left - 1 || box.right > frame.right + 1) faults.push(`cut off: ${text}`);
  }
  for (const chart of shown.filter((element) => element.matches("[role=img] svg"))) {
    const texts = [...chart.querySelectorAll("text")].map((text) => [text.textContent.trim(), text.getBoundingClientRect()]);
    const overlap = (one, other, from, to) => Math.min(one[to], other[to]) - Math.max(one[from], other[from]);
    texts.forEach(([text, one], index) => {
      for (const [otherText, other] of texts.slice(0, index)) {
        if (overlap(one, other, "left", "right") > 3 && overlap(one, other, "top", "bottom") > 3)
          faults.push(`${text} covers ${otherText}`);
      }
    });
  }
  for (const box of [document.documentElement, ...shown.filter((element) => element.matches(".table, pre"))]) {
    if (box.scrollWidth > box.clientWidth) faults.push(`scrolls sideways: ${box.textContent.trim().slice(0, 40)}`);
  }
  return faults;
})();
