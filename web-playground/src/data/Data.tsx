import { Button } from "@graphiql/react";
import { skipToken, useQuery, useQueryClient } from "@tanstack/react-query";
import { Lock, Plus, SearchX, Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link, Navigate, NavLink, useLocation, useNavigate, useParams } from "react-router";
import { ImportButton } from "../import/ImportButton.tsx";
import { useSession } from "../session/session.ts";
import { Empty, Loaded } from "../ui/Loaded.tsx";
import { Modal } from "../ui/Modal.tsx";
import { SideList } from "../ui/SideList.tsx";
import { useAddress } from "../ui/useAddress.ts";
import { onceAnswered, useAsk } from "../ui/useAsk.ts";
import { useFreshDefinitions } from "../ui/useFreshDefinitions.ts";
import { AsLive } from "./AsLive.tsx";
import { Export } from "./Export.tsx";
import { FillSandbox } from "./FillSandbox.tsx";
import { History } from "./History.tsx";
import { ItemDialog } from "./ItemDialog.tsx";
import { Items } from "./Items.tsx";
import { Publish } from "./Publish.tsx";
import { fetchShape, labelOf, type Shape } from "./shape.ts";
import "./data.css";

export default function Data(): ReactNode {
  const { site, collections } = useSession();
  const [{ name }, { search }, address] = [useParams(), useLocation(), useAddress()];
  const [navigate, answers] = [useNavigate(), useQueryClient()];
  useFreshDefinitions();
  const collection = collections.find((it) => it.name === name);
  const ask = useAsk();
  const shape = useQuery({
    queryKey: ["shape", name, collections],
    queryFn: collection ? () => fetchShape(ask, collection, collections) : skipToken,
    staleTime: onceAnswered,
    // An open form outlasts a change of the definitions.
    placeholderData: (last) => (last?.collection.name === name ? last : undefined),
  });
  const [isAdmin, publishing] = [site.role === "ADMIN", address.text("publish")];
  const drafts = collections.filter((it) => it.draft).map((it) => it.name);

  return (
    <main className="view split data">
      <SideList label="Collections" current={name ?? ""}>
        <small>Collections</small>
        {collections.map((it) => (
          <NavLink key={it.name} to={`/data/${it.name}`}>
            <Table2 /> <span>{labelOf(it)}</span> {it.draft && <span className="badge">draft</span>}
          </NavLink>
        ))}
        {isAdmin && (
          <Link className="add" to="/definitions/collection">
            <Plus /> <span>New collection</span>
          </Link>
        )}
      </SideList>
      <section aria-label="Items">
        <div className="toolbar">
          <h2 className="spread">{collection ? labelOf(collection) : "Data"}</h2>
          {isAdmin && (
            <>
              <ImportButton
                into={collection?.name}
                onImported={() => answers.invalidateQueries()}
                onShow={(imported) => navigate(`/data/${imported}`)}
              />
              {collection && (
                <>
                  <Button type="button" onClick={() => address.set({ open: "export" })}>
                    Export
                  </Button>
                  <Button type="button" onClick={() => address.set({ open: "history" })}>
                    History
                  </Button>
                </>
              )}
              <Button
                type="button"
                onClick={() =>
                  address.set({
                    publish: [...new Set([collection?.name ?? [], drafts].flat())].join(),
                  })
                }
              >
                Publish…
              </Button>
            </>
          )}
          {shape.data?.can("insert") && (
            <Button type="button" variant="primary" onClick={() => address.set({ open: "new" })}>
              <Plus /> New item
            </Button>
          )}
        </div>
        {collection ? (
          <Loaded answer={shape}>
            {(it) => <OfCollection key={collection.name} shape={it} />}
          </Loaded>
        ) : !name && collections[0] ? (
          <Navigate to={`/data/${collections[0].name}${search}`} replace />
        ) : (
          <Empty
            icon={name ? SearchX : Table2}
            title={name ? "No such collection" : "No collections yet"}
          >
            {name
              ? `The ${site.database.toLowerCase()} site has no “${name}” that this role may use.`
              : isAdmin
                ? "Import a spreadsheet, or make a new collection."
                : "The site has none that this role may use."}
          </Empty>
        )}
      </section>
      {isAdmin && publishing !== undefined && (
        <AsLive title="Publish the sandbox" parameter="publish">
          {(leave, stay) => (
            <Publish names={publishing.split(",").filter(Boolean)} onCancel={leave} onDone={stay} />
          )}
        </AsLive>
      )}
      {isAdmin && address.text("fill") && (
        <AsLive title="Copy live’s items to the sandbox" parameter="fill">
          {(leave) => <FillSandbox onClose={leave} />}
        </AsLive>
      )}
    </main>
  );
}

function OfCollection({ shape }: { shape: Shape }): ReactNode {
  const address = useAddress();
  const [open, id] = [address.text("open"), address.text("item")];
  const close = (): void =>
    address.set({ open: undefined, item: undefined, field: undefined }, true);
  return (
    <>
      {shape.can("list") ? (
        <Items shape={shape} />
      ) : (
        <Empty icon={Lock} title="Not for this role">
          It may not read these items{shape.can("insert") ? ", but it can add one." : "."}
        </Empty>
      )}
      {id !== undefined && shape.can("list") && (
        <ItemDialog key={id} shape={shape} id={id} focus={address.text("field")} onClose={close} />
      )}
      {open === "new" && shape.can("insert") && <ItemDialog shape={shape} onClose={close} />}
      {open === "export" && <Export collection={shape.collection.name} onClose={close} />}
      {open === "history" && shape.can("history") && (
        <Modal title={`History of ${labelOf(shape.collection)}`} onClose={close}>
          <History shape={shape} onRestored={close} />
        </Modal>
      )}
    </>
  );
}
