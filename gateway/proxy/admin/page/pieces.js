export const SHARES = ["pinned", "context", "history"];

export const shareOf = ({ tags = [] }) => SHARES.find((share) => tags.includes(share));
export const unfolded = (rows = []) => rows.flatMap((row) => (row.type === "fold" ? row.pieces : [row]));
