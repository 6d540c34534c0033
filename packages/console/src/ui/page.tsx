import type { ReactNode } from 'react'

interface Props {
  title: string
  about?: ReactNode
  actions?: ReactNode
  children: ReactNode
}

export const Page = ({ title, about, actions, children }: Props) => (
  <>
    <title>{`${title} · Toolplane`}</title>
    <header className="spread">
      <div>
        <h1>{title}</h1>
        {about && <div className="about">{about}</div>}
      </div>
      <div className="row">{actions}</div>
    </header>
    {children}
  </>
)

export const Section = ({ title, about, actions, children }: Props) => (
  <section className="stack tight">
    <div className="spread">
      <div>
        <h2>{title}</h2>
        {about && <p className="muted">{about}</p>}
      </div>
      <div className="row">{actions}</div>
    </div>
    {children}
  </section>
)

/** Those without a value are left out. */
export const Facts = ({ facts }: { facts: Record<string, ReactNode> }) => (
  <dl className="facts">
    {Object.entries(facts).map(
      ([name, value]) =>
        value && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
)
