const finder = document.querySelector("#finder");
const { ids, changes, reasons, longestId } = JSON.parse(finder.querySelector("script").textContent);
const [form, status, table, more] = ["form", "p", "table", "button"].map((tag) => finder.querySelector(tag));
const ROWS_AT_ONCE = 50;
const count = (number) => number.toLocaleString("en");
let waiting = [];

function showMore() {
  for (const row of waiting.splice(0, ROWS_AT_ONCE)) {
    const cells = [
      ids.user.names[changes.user[row]],
      ids.item.names[changes.item[row]],
      changes.original[row],
      changes.corrected[row] ?? "removed",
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
    const removed = own.filter((row) => changes.corrected[row] === null).length;
    const up = own.filter((row) => changes.corrected[row] !== null && changes.corrected[row] > changes.original[row]).length;
    const ways = `${count(up)} up, ${count(own.length - up - removed)} down${removed ? `, ${count(removed)} removed` : ""}`;
    const whose = `${role === "user" ? "User" : "Item"} ${id}`;
    return `${whose}: ${count(own.length)} of ${count(ratings[names.indexOf(id)])} ratings changed${own.length ? ` (${ways})` : ""}.`;
  });
  if (asked.length === 2 && !rows.length) sentences.push("No rating of that item by that user was changed.");
  status.textContent = sentences.join(" ");
  table.hidden = !rows.length;
  table.tBodies[0].replaceChildren();
  waiting = rows;
  showMore();
}

form.addEventListener("input", find);
more.addEventListener("click", showMore);
