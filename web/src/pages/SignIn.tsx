import { useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";

import { useAction } from "../api/client";
import { goToProvider, isOffered } from "../api/provider";
import { signIn } from "../api/session";
import logo from "../ui/logo.svg";
import { Failure } from "../ui/states";

export function SignIn({ trouble }: { trouble: string | null }): ReactNode {
  return (
    <main className="sign-in">
      <div className="stack">
        <h1>
          <img src={logo} alt="" width={28} height={28} /> Sign in to Lineage
        </h1>
        {trouble && (
          <p className="note bad" role="alert">
            {trouble}
          </p>
        )}
        <Ways keepsPage={false} />
      </div>
    </main>
  );
}

/** Over a page whose session has ended, so that nothing typed there is lost. */
export function SignInAgain({ why }: { why: string }): ReactNode {
  return (
    <section className="sign-in-again stack" aria-label="Sign in again">
      <p role="alert">
        <strong>Sign in again to go on:</strong> {why}. What you have typed is kept.
      </p>
      <Ways keepsPage />
    </section>
  );
}

function Ways({ keepsPage }: { keepsPage: boolean }): ReactNode {
  const offer = useQuery({ queryKey: ["sign-in"], queryFn: isOffered });
  const leaving = useAction(() => goToProvider(keepsPage));
  if (offer.isPending) return null;
  if (!offer.data) return <TokenForm takesFocus={!keepsPage} />;
  return (
    <>
      <button className="primary" autoFocus={!keepsPage} disabled={leaving.isPending} onClick={() => leaving.mutate()}>
        Sign in with your company account
      </button>
      <Failure error={leaving.error} />
      <details>
        <summary className="muted">Use a token instead</summary>
        <TokenForm takesFocus={false} />
      </details>
    </>
  );
}

function TokenForm({ takesFocus }: { takesFocus: boolean }): ReactNode {
  const [token, setToken] = useState("");
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        signIn(token);
      }}
    >
      <p className="muted">
        Paste a token or a sign-in link. <code>lineage token --admin</code> makes one.
      </p>
      <label>
        Token
        <input
          type="password"
          required
          autoFocus={takesFocus}
          value={token}
          onChange={({ target }) => setToken(target.value)}
        />
      </label>
      <button className="primary">Sign in</button>
    </form>
  );
}
