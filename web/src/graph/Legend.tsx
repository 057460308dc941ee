import { EyeOff } from "lucide-react";
import type { ReactNode } from "react";

import { KindIcon } from "../ui/links";
import { Menu } from "../ui/Menu";
import { unique, type Drawing } from "./drawing";

const STROKES = {
  plain: "Data flows this way",
  assumed: "Assumed: nothing pairs the two",
  hidden: "Through hidden assets",
  manual: "Added by hand",
  cycle: "Part of a cycle",
  direct: "Makes the column’s value",
  indirect: "Filters, joins or chooses",
};

export function Legend({ drawing }: { drawing: Drawing }): ReactNode {
  const looks = drawing.cards.flatMap((card) => [card.look, ...card.rows.flatMap((row) => row.look ?? [])]);
  return (
    <Menu label="Legend" className="legend">
      <ul>
        {unique(looks, ({ label }) => label).map((look) => (
          <li key={look.label}>
            <KindIcon look={look} /> {look.label}
          </li>
        ))}
      </ul>
      <ul>
        {Object.entries(STROKES).map(([stroke, meaning]) => (
          <li key={stroke}>
            <svg className={`wire ${stroke}`} width={30} height={8} aria-hidden>
              <path className="stroke" d="M1,4h28" />
            </svg>{" "}
            {meaning}
          </li>
        ))}
        <li>
          <EyeOff size={14} aria-hidden /> More that you may not see
        </li>
        <li>
          <span className="chip bad">Failed</span> Its last run or check failed
        </li>
        <li>
          <span className="chip warn">Stale</span> Late, or made from bad data
        </li>
        <li>
          <span className="chip warn">Gap</span> Its sources may be incomplete
        </li>
      </ul>
      <p className="muted">
        Point at a card to trace it, and click for details.
        <br /> Double-click, or Shift-Enter, to recentre.
      </p>
    </Menu>
  );
}
