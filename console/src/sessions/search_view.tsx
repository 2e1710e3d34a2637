import type { v1 } from "../api/sdk.js";

const WEB_ADDRESS = /^https?:\/\//i;

/** The model's server supplies the sources, so one that does not lead to the web stays text. */
function Source({ address }: { address: string }) {
  if (!WEB_ADDRESS.test(address) || !URL.canParse(address)) return <>{address}</>;
  return (
    <a href={address} title={new URL(address).href} target="_blank" rel="noopener noreferrer">
      {address}
    </a>
  );
}

export function SearchView({ search: { query, sources } }: { search: v1.Search }) {
  return (
    <div class="search">
      {query && (
        <p>
          <span class="muted">Searched for</span> {query}
        </p>
      )}
      {sources.length > 0 && (
        <ul aria-label="Sources">
          {sources.map((address) => (
            <li>
              <Source address={address} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
