import type { ComponentProps } from "react";
import logo from "../logo.svg";
import { TokenForm } from "./TokenForm.tsx";

export function SignIn(props: ComponentProps<typeof TokenForm>) {
  return (
    <main className="graphiql-container sign-in">
      <section>
        <h1>
          <img src={logo} alt="" /> Allot
        </h1>
        <p>A token names the site, the database and the role that you will act in.</p>
        <TokenForm {...props} />
      </section>
    </main>
  );
}
