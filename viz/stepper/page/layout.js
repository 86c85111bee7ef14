// Places boxes in ranks, so that arrows run one way and seldom cross (Sugiyama's method).
// It is written for ranks that run across the page. For ranks that run down, x and y are swapped.

const MOST_BENDS = 20000; // past this, long arrows go straight and may pass behind boxes

// `sizes` are [width, height], and `links` are [tail, head] by box number.
// Gives a function of the room there is, for spare room goes to the arrows. That gives each box's
// centre, each link's points from tail to head, and the size of it all.
function layOut(sizes, links, down) {
  const turned = ([x, y]) => (down ? [y, x] : [x, y]);
  const spots = sizes.map(turned).map(([long, broad]) => ({ long, broad, rank: 0, before: [], after: [] }));
  // A loop's way back is laid out as though it ran forward.
  const pairs = links.map((link) => link.toSorted((a, b) => a - b));
  for (const [tail, head] of pairs.toSorted((a, b) => b[0] - a[0])) {
    spots[tail].rank = Math.max(spots[tail].rank, spots[head].rank + 1); // counted from the root
  }
  if (!links.length) spots.forEach((spot, place) => (spot.rank = Math.floor((spots.length - 1 - place) / Math.ceil(Math.sqrt(1.5 * spots.length)))));
  const routes = routesFor(pairs, spots);
  spots.forEach((spot, number) => (spot.number = number));
  const ranks = untangled(spots);
  placeAlongRanks(ranks, down ? 12 : 9);

  const all = ranks.flat();
  const top = all.reduce((least, spot) => Math.min(least, spot.y - spot.broad / 2), Infinity);
  const breadth = all.reduce((most, spot) => Math.max(most, spot.y + spot.broad / 2), -Infinity) - top;
  const longs = ranks.map((rank) => Math.max(...rank.map((spot) => spot.long)));
  const point = (x, y) => turned([x, y - top]);
  const ports = portsFor(routes);

  return function within(room) {
    const [along, across] = turned(room);
    const least = Math.min(down ? 44 : 64, (down ? 14 : 20) + (12 * links.length) / spots.length);
    const spare = along / Math.min(across / breadth, LARGEST_FIT) - sum(longs);
    const gap = Math.max(least, Math.min(spare / (ranks.length - 1 || 1), links.length ? 2.5 * least : 0));
    let length = 0;
    for (const [rank, long] of [...longs.entries()].reverse()) {
      for (const spot of ranks[rank]) Object.assign(spot, { x: length + long / 2, reach: long / 2 });
      length += long + gap;
    }
    const lines = routes.map((route, place) => {
      const [tail, head, [leaves, arrives]] = [route[0], route.at(-1), ports[place]];
      const points = [
        ...[tail.long / 2, tail.reach].map((dx) => point(tail.x + dx, leaves)),
        ...route.slice(1, -1).flatMap((bend) => [point(bend.x - bend.reach, bend.y), point(bend.x + bend.reach, bend.y)]),
        ...[head.reach, head.long / 2].map((dx) => point(head.x - dx, arrives)),
      ];
      return links[place][0] > links[place][1] ? points.reverse() : points;
    });
    return { down, lines, centres: spots.map(({ x, y }) => point(x, y)), size: turned([length - gap, breadth]) };
  };
}

// An arrow gets a bend in each rank that it crosses. Those from one box share their bends.
function routesFor(pairs, spots) {
  const bending = sum(pairs.map(([tail, head]) => spots[tail].rank - spots[head].rank)) <= MOST_BENDS;
  return pairs.map((pair) => {
    const [tail, head] = pair.map((number) => spots[number]);
    const route = [tail];
    for (let rank = tail.rank - 1; bending && rank > head.rank; rank--) {
      route.push((route.at(-1).bend ??= { number: pair[0], long: 0, broad: 2, rank, before: [], after: [] }));
    }
    route.push(head);
    route.slice(1).forEach((spot, place) => {
      if (!spot.before.includes(route[place])) spot.before.push(route[place]), route[place].after.push(spot);
    });
    return route;
  });
}

const meanOf = (spots, field) => sum(spots.map((spot) => spot[field])) / spots.length;

// Starts with the boxes in their order, then sorts each rank by where its neighbours are.
function untangled(spots) {
  const ranks = [];
  const waiting = spots.filter((spot) => !spot.after.length).reverse();
  while (waiting.length) {
    const spot = waiting.pop();
    if ("place" in spot) continue;
    spot.place = (ranks[spot.rank] ??= []).push(spot) - 1;
    waiting.push(...spot.before.toSorted((a, b) => b.number - a.number));
  }
  function crossings() {
    return sum(ranks.map((rank) => {
      const ends = rank.flatMap((spot) => spot.after.map((next) => next.place).sort((a, b) => a - b));
      return ends.length > 500 ? 0 : sum(ends.map((end, place) => ends.slice(place).filter((later) => later < end).length));
    }));
  }
  let [best, fewest] = [ranks.map((rank) => [...rank]), crossings()];
  for (let sweep = 0; sweep < 12 && fewest; sweep++) {
    const side = sweep % 2 ? "after" : "before";
    for (const rank of sweep % 2 ? ranks : ranks.toReversed()) {
      const linked = rank.filter((spot) => spot[side].length); // the others keep their places
      const sorted = linked.toSorted((a, b) => meanOf(a[side], "place") - meanOf(b[side], "place"));
      linked.map((spot) => spot.place).forEach((place, k) => ((rank[place] = sorted[k]).place = place));
    }
    const count = crossings();
    if (count < fewest) [best, fewest] = [ranks.map((rank) => [...rank]), count];
  }
  return best;
}

// Each box goes as near to its neighbours as it can. Boxes that would overlap move as one block.
function placeAlongRanks(ranks, gap) {
  for (const spot of ranks.flat()) spot.y = 0;
  for (let sweep = 0; sweep < 30; sweep++) {
    for (const rank of sweep % 2 ? ranks.toReversed() : ranks) {
      const blocks = [];
      let offset = 0;
      for (const spot of rank) {
        spot.offset = offset + spot.broad / 2;
        offset += spot.broad + gap;
        const near = [...spot.before, ...spot.after];
        const straight = near.filter((other) => !other.long && !spot.long); // a long arrow should not wander
        const weight = near.length + 4 * straight.length || 1;
        // A slight pull to the middle keeps the drawing from leaning.
        const wish = near.length ? 0.93 * meanOf([...near, ...straight, ...straight], "y") : 0;
        let block = { spots: [spot], weight, start: wish - spot.offset };
        while (blocks.length && blocks.at(-1).start > block.start) {
          const last = blocks.pop();
          const weight = last.weight + block.weight;
          block = { spots: [...last.spots, ...block.spots], weight, start: (last.start * last.weight + block.start * block.weight) / weight };
        }
        blocks.push(block);
      }
      for (const { spots, start } of blocks) for (const spot of spots) spot.y = start + spot.offset;
    }
  }
}

// Arrows are spread along a box's side, in the order of where they lead.
function portsFor(routes) {
  const ports = routes.map(() => []);
  [[0, 1], [-1, -2]].forEach(([end, neighbour], side) => {
    const bySpot = new Map();
    routes.forEach((route, place) => (bySpot.get(route.at(end)) ?? bySpot.set(route.at(end), []).get(route.at(end))).push(place));
    for (const [spot, places] of bySpot) {
      const step = Math.min(14, (0.7 * spot.broad) / places.length);
      places.sort((a, b) => routes[a].at(neighbour).y - routes[b].at(neighbour).y);
      places.forEach((place, k) => (ports[place][side] = spot.y + step * (k - (places.length - 1) / 2)));
    }
  });
  return ports;
}
