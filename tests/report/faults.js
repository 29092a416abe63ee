// What a reader could not read on the open page, as a list of sentences.
(printed) => {
  const faults = [], boxes = [], width = document.documentElement.clientWidth;
  const fault = (what, text) => faults.push(`${what}: ${text.trim().slice(0, 50)}`);
  const rectangles = (node, start = 0, end = node.length) => {
    const range = document.createRange();
    range.setStart(node, start);
    range.setEnd(node, end);
    return [...range.getClientRects()].filter((box) => box.width > 1);
  };
  if (document.documentElement.scrollWidth > width) fault("wider than the screen", "the page");

  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const parent = node.parentElement, text = node.data;
    if (!text.trim() || parent.closest("style")) continue;
    if (!parent.checkVisibility()) {
      // A narrow table repeats its headings in each row.
      if (printed && !parent.closest("thead")) fault("not printed", text);
      continue;
    }
    if (parseFloat(getComputedStyle(parent).fontSize) < 12) fault("too small", text);
    if (/[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(text) && !parent.closest("bdi")) {
      fault("not isolated", text);
    }
    for (const number of parent.closest("td") ? text.matchAll(/(?<!\w)[-+]?\d[\d.,]*/g) : []) {
      const parts = rectangles(node, number.index, number.index + number[0].length);
      if (parts.some((box) => box.top > parts[0].top + 5)) fault("broken number", text);
    }
    const frame = parent.closest("td, th, li, dd, p, pre, h1, h2, h3, .row > div, figure, body");
    const { left, right } = frame.getBoundingClientRect();
    for (const box of rectangles(node)) {
      if (box.left < left - 1 || box.right > right + 1) fault("outside its box", text);
      // A font's box is taller than its letters.
      const trim = box.height / 5;
      const own = [box.left + 1, box.right - 1, box.top + trim, box.bottom - trim];
      for (const [other, [l, r, t, b]] of boxes) {
        if (other !== node && own[0] < r && l < own[1] && own[2] < b && t < own[3]) {
          fault("overlaps", text);
        }
      }
      boxes.push([node, own]);
    }
  }
  for (const each of document.querySelectorAll("body *:not(svg, svg *)")) {
    const overflows = each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight;
    if (overflows && getComputedStyle(each).overflow !== "visible") fault("cut", each.textContent);
  }
  for (const chart of document.querySelectorAll(".track, .plot > svg")) {
    if (chart.getBoundingClientRect().width < 200) fault("squeezed", chart.parentNode.textContent);
  }
  return faults;
}
