import { ExternalLink } from "lucide-react";
import type { ComponentProps, MouseEvent, ReactNode } from "react";

import { addressOf, go, href, useAddress, type Address } from "../address";
import type { Ref } from "../api/fragments";
import { Place } from "./bits";
import { lookOf, placeOf, titleOf, type Look } from "./kinds";

export function Link({ to, ...rest }: { to: Address } & ComponentProps<"a">): ReactNode {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  };
  return <a {...rest} href={href(to)} onClick={follow} />;
}

export function KindIcon({ look: { Icon, family }, size = 15 }: { look: Look; size?: number }): ReactNode {
  return <Icon className={`kind ${family}`} size={size} aria-hidden />;
}

interface RefLinkProps {
  to: Ref;
  /** Open it in the side panel, and stay on this page. */
  peek?: boolean;
  /** Also say where it lives. */
  place?: boolean;
}

export function RefLink({ to, peek, place }: RefLinkProps): ReactNode {
  const address = useAddress();
  return (
    <Link
      className="ref"
      to={peek ? { ...address, panel: to.id } : addressOf(to)}
      title={`${lookOf(to).label} ${to.__typename === "Column" ? to.fullName : to.name}`}
    >
      <KindIcon look={lookOf(to)} />
      <span className="title">{titleOf(to)}</span> {place && <Place of={placeOf(to)} />}
    </Link>
  );
}

/** Anyone who reports lineage can set an address, so only a web address becomes a link. */
export function OuterLink({ url }: { url: string }): ReactNode {
  if (!/^https?:\/\//i.test(url)) return <span className="wrap">{url}</span>;
  return (
    <a className="wrap" href={url} target="_blank" rel="noopener noreferrer">
      {url.replace(/^https?:\/\//i, "")} <ExternalLink size={12} aria-hidden />
    </a>
  );
}

/** Links that look like tabs: each has an address. */
export function Tabs({
  label,
  tabs,
  chosen,
  to,
}: {
  label: string;
  tabs: Record<string, string>;
  chosen: string;
  to: (tab: string) => Address;
}): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {Object.entries(tabs).map(([tab, title]) => (
        <Link key={tab} to={to(tab)} aria-current={tab === chosen ? "page" : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
