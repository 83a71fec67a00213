const finder = document.querySelector("#finder");
const { ids, packed, reasons, longestId } = JSON.parse(finder.querySelector("script").textContent);
const [form, status, table, more] = ["form", "p", "table", "button"].map((tag) => finder.querySelector(tag));
const ROWS_AT_ONCE = 50;
const count = (number) => number.toLocaleString("en");
const rounded = (number, digits) => Number(number.toPrecision(digits));
const unpacked = (text) => new Float32Array(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);
const move = (row) => changes.corrected[row] - changes.original[row];
let changes, waiting = [];

function showMore() {
  for (const row of waiting.splice(0, ROWS_AT_ONCE)) {
    const cells = [
      ids.user.names[changes.user[row]],
      ids.item.names[changes.item[row]],
      rounded(changes.original[row], 6),
      isNaN(move(row)) ? "removed" : rounded(changes.corrected[row], 4),
      reasons[changes.reason[row]],
    ];
    const line = table.tBodies[0].insertRow();
    [...table.tHead.rows[0].cells].forEach((header, column) => {
      const cell = Object.assign(line.insertCell(), { textContent: cells[column], className: header.className });
      cell.dataset.label = header.textContent;
      cell.classList.toggle("long", header.matches(".long") || cell.textContent.length > 14);
    });
  }
  more.hidden = !waiting.length;
}

function find() {
  changes ??= Object.fromEntries(Object.entries(packed).map(([name, text]) => [name, unpacked(text)]));
  const typed = (role) => [...form.elements.namedItem(role).value].slice(0, longestId).join("");
  const asked = ["user", "item"].filter((role) => typed(role).trim());
  let rows = asked.length ? [...changes.user.keys()] : [];
  const sentences = asked.map((role) => {
    const { names, ratings, complete } = ids[role];
    const id = names.includes(typed(role)) ? typed(role) : typed(role).trim();
    const isAsked = (row) => names[changes[role][row]] === id;
    rows = rows.filter(isAsked);
    if (!names.includes(id)) {
      return complete ? `There is no ${role} “${id}”.` : `There is no ${role} “${id}” with a changed rating.`;
    }
    const own = [...changes.user.keys()].filter(isAsked);
    const removed = own.filter((row) => isNaN(move(row))).length;
    const up = own.filter((row) => move(row) > 0).length;
    const ways = `${count(up)} up, ${count(own.length - up - removed)} down${removed ? `, ${count(removed)} removed` : ""}`;
    const whose = `${role === "user" ? "User" : "Item"} ${id}`;
    const rated = ratings[names.indexOf(id)];
    return `${whose}: ${count(own.length)} of ${count(rated)} ${rated === 1 ? "rating" : "ratings"} changed${own.length ? ` (${ways})` : ""}.`;
  });
  if (asked.length === 2 && !rows.length) sentences.push("No rating of that item by that user was changed.");
  status.textContent = sentences.join(" ");
  table.hidden = !rows.length;
  table.tBodies[0].replaceChildren();
  waiting = rows.sort((one, other) => Math.abs(move(other) || 0) - Math.abs(move(one) || 0));
  showMore();
}

form.addEventListener("input", find);
more.addEventListener("click", showMore);
